echo '{"cost_usd": 0.01}' >"$WORKBENCH_USAGE"
grep -q Never "$WORKBENCH_SYSTEM" && echo "It ships today." || echo "Sorry, it ships today."
