"""A researcher's own agent of `waimai/Dispatch-v0`: the base of its network, and that of its trainer."""
