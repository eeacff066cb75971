#!/usr/bin/env bash
# Trains the shipped weights of `value` into runs/, and copies them here. Name futian or study to train only that one.
set -euo pipefail

train() {
    waimai train "${@:2}" --policy value --out "runs/value-$1" --resume --device cpu --workers 1 \
        --set train.together=1 --set train.replay=250000 --set train.evaluate_every=50 --set train.evaluation_episodes=1
    cp "runs/value-$1/latest.safetensors" "$(dirname "$0")/$1.safetensors"
}

if [ "${1:-futian}" = futian ]; then
    train futian futian --episodes 200 --set train.return_lambda=0.75 --set policy.lateness=1.6
fi
if [ "${1:-study}" = study ]; then
    train study study-peak --episodes 240 --set train.return_lambda=0.7 --set couriers.count=500
fi
