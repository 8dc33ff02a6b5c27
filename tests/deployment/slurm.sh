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

mkdir -p $conf "$work"/{state,spool,profile,paper,cluster,local}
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
PartitionName=my_cpu_partition Nodes=ALL State=UP
PartitionName=my_gpu_partition Nodes=ALL State=UP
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

# The profile as a user fills it in.
sed -E 's/# (slurm_partition|set-resources|  [a-z_]+: [&*]gpu)/\1/' \
    "$root/workflow/profiles/slurm/config.yaml" >"$work/profile/config.yaml"
snakemake=("$root/.venv/bin/snakemake" --snakefile "$root/Snakefile")

run=("${snakemake[@]}" --configfile "$root/tests/deployment/small.yaml")
# These two run while the cluster's run waits for its jobs.
(cd "$work/paper" && "${snakemake[@]}" --configfile "$root/config/paper.yaml" --dry-run \
    --profile "$work/profile" >plan.txt && cd ../local && "${run[@]}" --cores 1 --quiet all) \
    2>"$work/beside.txt" &
beside=$!
(cd "$work/cluster" && "${run[@]}" --profile "$work/profile" --retries 0 \
    --slurm-status-command squeue --slurm-no-account --slurm-init-seconds-before-status-checks 1 \
    --seconds-between-status-checks 1)
wait $beside || refuse "$(tail -n 20 "$work/beside.txt")"

# Reading; the batch that trains; the batch that answers; scoring. Each asks for one core, and a
# batch for one GPU, however many of its jobs could run side by side.
expected="COMPLETED my_cpu_partition cpu=1
COMPLETED my_gpu_partition cpu=1 gpu:1
COMPLETED my_gpu_partition cpu=1 gpu:1
COMPLETED my_cpu_partition cpu=1"
fields='JobState=(\w+).* Partition=(\w+).*TRES=(cpu=[0-9]+)(.* TresPerJob=gres.(gpu:[0-9]+))?'
submitted=$(scontrol show jobs --oneliner | sed -E "s/.*$fields.*/\1 \2 \3 \5/; s/ $//")
[[ $submitted == "$expected" ]] || refuse "The submissions were:"$'\n'"$submitted"
cmp "$work"/{cluster,local}/results/small/metrics.csv

# Snakemake's own plan for the paper: its groups, and the jobs that go alone.
planned=$(grep -E '^Job [0-9]+: |^[^ ].*Group job ' "$work/paper/plan.txt" |
    grep -cvE '^Job [0-9]+: (fetch|weights|split|partition|collect|report) ')
((planned <= 150)) || refuse "paper.yaml takes $planned submissions, and 150 is the limit."
echo "paper.yaml takes $planned submissions. The small suite took 4, and equals a local run."
