"""DRN, PRISM and JANI files.

Storm parses PRISM and JANI files. It does not build their models for us, because even in exact mode
it evaluates guards, updates and labels in doubles. ``prism`` and ``jani`` turn what it parsed into
a ``Network`` of automata, whose states ``exploration`` lists in exact arithmetic, in Storm's order.
``drn`` reads its format without Storm.
"""
