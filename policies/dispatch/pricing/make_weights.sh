#!/bin/sh
# Trains the shipped weights of the pricer `learned`. Run it from the repository's root.
set -e
waimai train futian --policy rolling --set policy.pricer=learned --out build/pricing --episodes 48 \
    --set train.together=1 --set train.batch=2048 --set train.rate=0.006 --set train.schedule=cosine \
    --set policy.leaving_min=6 --set train.evaluate_every=48 --set train.evaluation_episodes=1 \
    --set 'train.pricer_variants=[
        {privacy.cold_start = true},
        {scenario = "study-peak", couriers.count = 500, minutes = 40},
        {privacy.cold_start = true},
        {scenario = "shenzhen", minutes = 20},
        {scenario = "study-peak", couriers.count = 500, minutes = 40, privacy.cold_start = true},
    ]' "$@"
cp build/pricing/latest.safetensors policies/dispatch/pricing/weights.safetensors
