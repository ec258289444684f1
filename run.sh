#!/usr/bin/env bash
# The whole method, stage by stage. ./run.sh --help lists the options, and conf/default.toml the default recipe.
# A step skips what is up to date, so running everything again costs only what a change touches; --plan lists that.
# `step` only makes a Python program start sooner: every step also runs by itself.
# The top of each step names the tables of the configuration that it reads, and the module that holds each method.
set -euo pipefail
recipe=$(dirname "$0")
. "$recipe/path.sh"
. "$recipe/utils/parse_options.sh"
steps=$recipe/steps

if stage 0 "prepare and check the data and the protocol"; then
  step "$recipe/local/prepare.py" "$corpus" "$work"
  step "$steps/make_cohort.py" "$work"
  step "$steps/augment.py" "$work"
  step "$steps/transcribe.py" --check "$work"
fi

if goes_past_stage 0; then
  step "$steps/check_ready.py" "$work"
fi

if stage 1 "speech detection, cepstra, pitch and energy"; then
  step "$steps/make_features.py" "$work"
fi

if stage 2 "words, phone models, alignments and phone decoding"; then
  step "$steps/transcribe.py" "$work"
  step "$steps/make_phones.py" "$work"
fi

if stage 3 "background models"; then
  step "$steps/train_background.py" "$work"
fi

if stage 4 "one vector a side"; then
  step "$steps/make_vectors.py" "$work"
fi

if stage 5 "enrol and score the GMM subsystems"; then
  step "$steps/enroll.py" --only gmm "$work"
  step "$steps/score.py" --only gmm "$work"
fi

if stage 6 "enrol and score the vector subsystems"; then
  step "$steps/enroll.py" --only vector "$work"
  step "$steps/score.py" --only vector "$work"
fi

if stage 7 "PCA of the MLLR vectors"; then
  step "$steps/train_pca.py" "$work"
fi

if stage 8 "cluster the sides"; then
  step "$steps/cluster.py" "$work"
fi

if stage 9 "train the combiners on dev, and apply them"; then
  step "$steps/fuse.py" "$work"
fi

if stage 10 "metrics, plots, report and submissions"; then
  step "$steps/report.py" "$work"
fi
