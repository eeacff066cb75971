#!/usr/bin/env bash
# Trains the shipped weights into runs/, and packs the best of each into this folder at half precision.
set -euo pipefail

train() {
    waimai train "${@:2}" --policy attention --set train.threads=1 --device cpu --out "runs/$1" --resume
    python - "runs/$1/best.safetensors" "$(dirname "$0")/$1.safetensors" <<'PACK'
import sys
from pathlib import Path

from waimai.policies.rl.weights import read_tensors, write_tensors

tensors, metadata = read_tensors(Path(sys.argv[1]))
write_tensors(Path(sys.argv[2]), {name: tensor.half() for name, tensor in tensors.items()}, metadata)
PACK
}

train study-rl study-peak --set couriers.count=500 --episodes 120

paper=(--set train.algorithm=paper)
train study study-peak "${paper[@]}" --set couriers.count=500 --set train.warm_episodes=400 --episodes 40 --set train.rate=5e-5
train shenzhen shenzhen "${paper[@]}" --set policy.value_scale=4 --set train.warm_episodes=240 --episodes 0
