"""The trade-path audit: further facts about an executor, and the checks that are queries over them."""
