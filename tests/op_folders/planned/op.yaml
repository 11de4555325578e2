# y = x * 2^times, by as many launches, which the folder's own planner makes.
version: 1
ops:
  doubling:
    arguments:
      x: {input: [length]}
      times: {scalar: i64, default: 2}
      y: {output: [length]}
    reference: reference.py:doubling
facts: [elements, launches]
schedule: {blocks: 0, cost: 0}
