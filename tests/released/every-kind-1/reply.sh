echo '{"cost_usd": 0.01}' >"$WORKBENCH_USAGE"
if [ -n "$HOLD" ]; then
  [ -e "$HOLD" ] && touch "$HOLD.now" && sleep 60
  touch "$HOLD"
fi
grep -q Never "$WORKBENCH_SYSTEM" && echo "It ships today." || echo "Sorry, it ships today."
