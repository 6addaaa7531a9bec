steps:
  - id: median
    title: Measure the median word length
    description: Add median_length(text). With an even count, take the mean of the middle two.
  - id: frequency
    title: Find the commonest words
    description: Add commonest(text, count), which gives (word, times) pairs.
