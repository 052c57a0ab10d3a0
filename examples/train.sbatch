#!/bin/bash
# Train the head against a reader that vLLM serves on the same node:
#
#     sbatch examples/train.sbatch --config tstar_nextqa data.source=train.csv data.validation=val.csv
#
# The same command starts the run and resumes it. Shortly before the time limit SLURM signals vidloci,
# which saves and requeues the job. Keep VIDLOCI_CACHE, which holds the rewards, on a disk that outlasts it.
# Where nodes have no network, run `vidloci download reader.model=$READER` first on one that has.
#SBATCH --job-name=vidloci
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=2
#SBATCH --cpus-per-task=16
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --signal=USR1@120
#SBATCH --open-mode=append
set -euo pipefail

READER=${READER:-Qwen/Qwen2.5-VL-7B-Instruct}
PORT=${PORT:-$((20000 + SLURM_JOB_ID % 10000))}
export VLLM_NO_USAGE_STATS=1

# The reader has the second GPU, and the trainer the first.
CUDA_VISIBLE_DEVICES=1 vllm serve "$READER" --host 127.0.0.1 --port "$PORT" --limit-mm-per-prompt '{"image": 32}' &
server=$!
trap 'kill "$server" 2>/dev/null || true' EXIT
until curl --silent --fail --noproxy '*' --output /dev/null "http://127.0.0.1:$PORT/health"; do
    kill -0 "$server" || exit 1
    sleep 5
done

srun vidloci train tstar reader.backend=openai "reader.model=$READER" "reader.base_url=http://127.0.0.1:$PORT/v1" "$@"
