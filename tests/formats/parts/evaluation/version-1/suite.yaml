name: sample
gate: "! ls *.bad"
test_command: sh check
cases:
  - {id: greet, title: Greet, start: {README: A project.}, hidden: {check: grep -q hello greeting}}
