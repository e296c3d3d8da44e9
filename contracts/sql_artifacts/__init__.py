"""The SQL knowledge artifacts, one module each. The outcomes are in `sql_outcome`.

A model holds what it takes to use an artifact. What real files often lack is optional here, and
`sql.artifacts` reports it. Unknown keys are kept.
"""
