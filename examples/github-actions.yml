# Takes an issue to a pull request, follows up on its reviews, and mends its CI.
# Copy it to .github/workflows/bernstein.yml. docs/reference/pull-requests.md lists the variables and secrets to set.
name: Bernstein

on:
  issue_comment:
    types: [created]
  workflow_run:
    workflows: [CI] # The name of the workflow that tests pull requests.
    types: [completed]

permissions:
  contents: write
  issues: write
  pull-requests: write
  actions: read
  checks: read
  statuses: read

jobs:
  bernstein:
    # This only keeps strangers from starting the job. Bernstein checks write access before it obeys a comment.
    if: >-
      (github.event_name == 'issue_comment' && startsWith(github.event.comment.body, '/bernstein') &&
      contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.comment.author_association)) ||
      (github.event.workflow_run.conclusion == 'failure' && github.event.workflow_run.pull_requests[0].number &&
      startsWith(github.event.workflow_run.head_branch, 'bernstein/'))
    runs-on: ubuntu-latest
    timeout-minutes: 120
    concurrency:
      group: bernstein-${{ github.event.issue.number || github.event.workflow_run.pull_requests[0].number }}
    steps:
      # Both events check out the default branch, so bernstein.yaml is never a pull request's own.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false # Agents can read .git/config.
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      - name: Install Bernstein, the agent, and what your gates need
        env:
          SOURCE: ${{ vars.BERNSTEIN_SOURCE }}
        run: |
          pip install "${SOURCE:?Set the variable BERNSTEIN_SOURCE to git+URL of Bernstein}"
          npm install --global @anthropic-ai/claude-code
          git config user.name "github-actions[bot]"
          git config user.email "github-actions[bot]@users.noreply.github.com"

      - name: Do the stage that is due
        shell: bash # With pipefail, so the step has Bernstein's exit code and not tee's.
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
          GITHUB_APP_ID: ${{ vars.BERNSTEIN_APP_ID }}
          GITHUB_APP_PRIVATE_KEY: ${{ secrets.BERNSTEIN_APP_PRIVATE_KEY }}
          ISSUE: ${{ github.event.issue.html_url }}
          PULL: ${{ github.event.issue.pull_request && github.event.issue.number || github.event.workflow_run.pull_requests[0].number }}
        run: |
          if [[ $PULL ]]; then
            stage=(autofix "$PULL" --once --reviews)
          else
            stage=(from-ticket "$ISSUE" --pr)
          fi
          bernstein "${stage[@]}" --non-interactive --budget 10 2>&1 | tee "$RUNNER_TEMP/bernstein.log"

      - name: Write the job summary
        if: always()
        run: |
          {
            echo "## Bernstein"
            echo
            tail -n 40 "$RUNNER_TEMP/bernstein.log" | sed 's/^/    /'
            echo
            bernstein pr --dry-run 2>/dev/null || true
          } >>"$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: receipts
          path: .sdd/receipts/
          include-hidden-files: true
          if-no-files-found: ignore
