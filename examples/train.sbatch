#!/bin/bash
# Runs train_torch.py on a Slurm cluster. From this folder: sbatch train.sbatch DATA CHECKPOINT
# A job that is requeued, or submitted again with other nodes, goes on from the checkpoint.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --requeue
set -euo pipefail

# The nodes share the indexing, so they must all see this folder.
export HEADRACE_INDEX_DIR=${HEADRACE_INDEX_DIR:-$PWD/index}
# Some versions of srun do not inherit this from sbatch.
export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK

srun headrace index "$1" --rank auto

# This script runs on the first node. Inside torchrun, rank="auto" takes torch's ranks.
srun torchrun --nnodes "$SLURM_JOB_NUM_NODES" --nproc-per-node "$SLURM_GPUS_ON_NODE" \
    --rdzv-backend c10d --rdzv-id "$SLURM_JOB_ID" \
    --rdzv-endpoint "$SLURMD_NODENAME:${MASTER_PORT:-29400}" \
    train_torch.py "$@"
