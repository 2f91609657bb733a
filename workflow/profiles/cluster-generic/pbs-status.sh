#!/bin/sh
# Prints whether the PBS job $1 is running, or has ended in success or has failed.
for try in 1 2 3; do
    # -x includes finished jobs, where the server keeps a history.
    if job=$(qstat -x -f "$1" 2>&1) || job=$(qstat -f "$1" 2>&1); then
        case $job in
            *"job_state = "[FC]*[Ee]"xit_status = 0"*) echo success ;;
            *"job_state = "[FC]*) echo failed ;;
            *) echo running ;;
        esac
        exit
    fi
    # With no history, an ended job is unknown. Snakemake then judges it by whether its outputs exist.
    case $job in *"Unknown Job Id"*) echo success && exit ;; esac
    sleep $try
done
echo running  # the server is not answering
