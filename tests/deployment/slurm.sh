#!/usr/bin/env bash
# Starts a one-node SLURM on loopback, sends a small suite through sbatch, and stops it again.
# Needs root and Debian's slurm-wlm and munge, so use a container or a virtual machine.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
# SLURM_CONF does not reach job steps, so the configuration must lie at its usual place.
conf=/etc/slurm

refuse() { echo "$1" >&2; exit 1; }
if [[ -e $conf/slurm.conf || -e $conf/gres.conf || -n ${SLURM_CONF:-}${SLURM_CONF_SERVER:-} ||
    -e /run/slurm/conf ]] || pgrep -x 'slurmctld|slurmd|sackd' >/dev/null; then
    refuse "SLURM is configured on this machine already, and is left as it is."
fi
[[ $(id -u) == 0 ]] || refuse "This check needs root."
command -v slurmctld munged >/dev/null || refuse "Install slurm-wlm and munge first."

work=$(mktemp -d)
chmod 755 "$work"
daemons=()
stop() {
    timeout 10 scancel --user root 2>/dev/null || true
    kill "${daemons[@]}" 2>/dev/null || true
    wait
    rm -rf "$work" $conf/slurm.conf $conf/gres.conf
}
trap stop EXIT

mkdir -p $conf "$work"/{state,spool,cluster,local}
mknod "$work/gpu0" c 1 3
mknod "$work/gpu1" c 1 5
node=$(hostname -s)
echo "Name=gpu File=$work/gpu[0-1]" >$conf/gres.conf
cat >$conf/slurm.conf <<CONF
ClusterName=check
SlurmctldHost=$node(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$work/munge.socket
SlurmUser=root
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
JobCompType=jobcomp/filetxt
JobCompLoc=$work/jobs.txt
GresTypes=gpu
NodeName=$node NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000 Gres=gpu:2
PartitionName=main Nodes=ALL Default=YES State=UP
CONF

mungekey --create --keyfile "$work/munge.key"
munged --foreground --force --key-file "$work/munge.key" --socket "$work/munge.socket" \
    --pid-file "$work/munge.pid" --seed-file "$work/munge.seed" >"$work/munged.log" 2>&1 &
daemons+=($!)
until [[ -S $work/munge.socket ]]; do kill -0 "${daemons[0]}"; sleep 0.2; done
for daemon in slurmctld slurmd; do
    $daemon -D >"$work/$daemon.log" 2>&1 &
    daemons+=($!)
done
for _ in $(seq 60); do
    [[ $(sinfo --noheader --format %t 2>/dev/null) == idle ]] && break
    sleep 1
done
[[ $(sinfo --noheader --format %t) == idle ]] || refuse "SLURM did not start: $(cat "$work"/*.log)"

run=("$root/.venv/bin/snakemake" --snakefile "$root/Snakefile")
run+=(--configfile "$root/tests/deployment/small.yaml")
(cd "$work/cluster" && "${run[@]}" --profile "$root/workflow/profiles/slurm" --retries 0 \
    --slurm-status-command squeue --slurm-no-account --slurm-init-seconds-before-status-checks 3 \
    --seconds-between-status-checks 2)
granted=$(scontrol show jobs --oneliner | grep JobState=COMPLETED | grep -c 'gres[:/]gpu')
(cd "$work/local" && "${run[@]}" --cores all --quiet all)

# Local models, features, alignment and output layers.
[[ $granted == 4 ]] || refuse "$granted jobs were granted a GPU, and 4 should have been."
cmp "$work"/{cluster,local}/results/small/metrics.csv
echo "Through sbatch, $granted jobs were granted a GPU, and the metrics equal a local run's."
