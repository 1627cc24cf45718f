"""The bandit mechanisms of Das Sarma, Gujar and Narahari, and the checks of their properties.

Arrays lead with G games, of N ads (the paper's k) and K slots (its m). Slot K means "not shown".
"""
