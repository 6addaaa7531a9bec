version: 1
name: greeting
description: Greet the user
stages:
  - name: write
    steps:
      - id: greet
        title: Write the greeting
        files: [greeting]
        trust: first-party
        completion_signals:
          - type: file_contains
            path: greeting
            contains: hello
  - name: explain
    depends_on: [write]
    steps:
      - id: explain
        title: Explain it
        role: docs
        priority: 1
        trust: first-party
