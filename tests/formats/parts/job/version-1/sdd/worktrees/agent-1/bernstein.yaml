generic: sh agent.sh
quality_gates: {test_command: echo checked}
