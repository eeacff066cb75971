"""The attention network of Zhao and Li (2025), and its shipped weights."""
