steps:
  - id: longest
    title: Find the longest word
    completion_signals:
      - test_passes: python3 -c 'import longest; assert longest.longest("a horse") == "horse"'
  - id: readme
    title: Write the README
    depends_on: [longest]
