#!/usr/bin/env bash
# Trains the shipped weights into runs/, and copies them into this folder. It plays only instances of days 0 to 3.
set -euo pipefail

instances=${1:?Give the folder that holds the Grubhub instances.}

waimai train "$instances/0o50t100s1p100" --policy value-planner --episodes 32 \
    --set "train.instances=['$instances/[0-3]o100t100*', '$instances/[0-3]o100*p100']" \
    --set train.together=2 --set train.rate=0.003 --set train.evaluation_episodes=1 --set train.threads=1 \
    --device cpu --out runs/value-planner --resume
cp runs/value-planner/latest.safetensors "$(dirname "$0")/weights.safetensors"
