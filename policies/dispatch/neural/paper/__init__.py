"""The algorithm of Zhao and Li (2025): discounted twin critics, and PPO on the price."""
