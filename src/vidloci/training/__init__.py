"""Shards, rewards, the Lightning module and export."""
