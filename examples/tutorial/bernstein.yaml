cli: generic
generic: {command: sh agent.sh}
model: author
review:
  mode: auto
  reviewers: [{model: reviewer}]
adaptive_parallelism: false
quality_gates:
  test_command: python3 -m unittest
