"""The PostgreSQL settings that a rewrite may change, and the planner area that each one steers."""

AREAS = {
    "join_method": ("enable_hashjoin", "enable_mergejoin", "enable_nestloop"),
    "scan_method": ("enable_seqscan",),
    "memory": ("work_mem", "hash_mem_multiplier"),
    "parallelism": (
        "max_parallel_workers_per_gather",
        "parallel_setup_cost",
        "parallel_tuple_cost",
    ),
    "jit": ("jit", "jit_above_cost"),
    "cost_model": ("random_page_cost", "effective_cache_size"),
    "join_order": ("join_collapse_limit", "from_collapse_limit", "geqo_threshold"),
}
PG_TUNABLE_PARAMS = frozenset(name for names in AREAS.values() for name in names)
