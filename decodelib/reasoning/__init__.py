"""Spending more tokens on a better answer: problems, attempts at them, and choosing among those."""
