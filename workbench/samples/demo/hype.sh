# Fails a reply that uses a hype word, and names each one on stderr.
words=$(grep -oiE '\<(perfect|unique|stunning|beautiful|charming|delightful)' "$WORKBENCH_OUTPUT" |
  tr 'A-Z' 'a-z' | sort -u)
for word in $words; do
  echo "says \"$word\"" >&2
done
[ -z "$words" ]
