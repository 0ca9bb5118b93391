# Copy this to .github/workflows/gate.yml, and set the two lines that are marked.
name: Prompt gate

# Never pull_request_target: it would hand the keys to a fork's code.
on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: gate-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/workbench@COMMIT # Set: where you get Workbench, at a commit that you trust.
        with:
          files: evals/*.toml # Set: your scenarios, one path or pattern a line.
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
