"""The constants that `python -m benches.routing_fit` chose, on made-up tables alone. Change them only through it."""

# The priors of the terms of a skill, in log-odds.
EASE = 1.3
EASE_VARIANCE = 0.57
SPREAD = 1.9
SPREAD_VARIANCE = 1.3
PRICE = 0.25
PRICE_VARIANCE = 0.15
ARM_VARIANCE = 2.0
FEATURE_VARIANCE = 0.099
PAIR_VARIANCE = 0.1
CHEAPEST_SHARE = 0.0053
"""Below this share of the dearest arm's cost, a price says no more about skill."""

RETRY_FACTOR = 1.1
"""Before any evidence: a task that has been failed is a harder one, and harder tasks take longer."""
COST_POOLING = 9.5
"""The attempts that a cost factor's prior counts for."""
MOST_SURPRISE = 6.2
"""One runaway attempt must not make all tasks of its kind look dear."""
FREE_ATTEMPTS = 1.0
"""Plans average this many into each arm's cost, so that one dear attempt neither shuts it out nor sets the scale."""

EXPLORATION = 0.25
"""The share of a posterior draw that is used. A full one wastes money, since retries explore too."""
CAUTION = 0.52
"""The strongest arm is seldom seen, so it is taken to be this many standard deviations better than it seems."""

# In attempts by the dearest arm.
OVERHEAD = 0.023
"""An attempt takes time and a run of the gates, even if its model is free."""
ALLOWANCE = 0.19
"""What a plan may cost even though a cheaper one seems to match the strongest arm. It buys a margin for error."""
LEAST_WORTH = 2.4
MOST_WORTH = 10.0
