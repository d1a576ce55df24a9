package main

// recordPerfFlags has the flags of perf record that are not record's own.
var recordPerfFlags = []perfFlag{
	accepted("--buildid-mmap, --buildid-all, --sample-cpu, --sample-identifier, --timestamp -T, --period -P, " +
		"--timestamp-boundary, --no-bpf-event"),
	spelled("--no-buildid -B", "no-buildid-cache"), // our build IDs cost no second pass
	spelled("--latency", "switch-events"),

	refused("--cgroup -G, --all-cgroups, --uid -u, --namespaces", "choose what to record with -p, -t, -C or -a"),
	refused("--exclude-perf", `use --filter 'comm != "perfsym"'`),
	refused("--intr-regs -I, --user-regs", "--call-graph dwarf records the user registers"),
	refused("--phys-data, --data-page-size, --code-page-size, --sample-mem-info, --data-mmap, --transaction",
		"-d records data addresses, their sources and their mappings, and -W weights"),
	refused("--raw-samples -R", "the fields of tracepoints are always recorded"),
	refused("--stat -s, --no-samples -n, --running-time", "for counts, sample a group, as in -e '{cycles,instructions}:S'"),
	refused("--group", "put the events in braces, as in -e '{cycles,instructions}'"),
	refused("--off-cpu-thresh", "--off-cpu records every wait"),
	refused("--strict-freq", "a frequency that is too high is lowered with a warning; -F max is the highest"),
	refused("--snapshot -S, --aux-sample, --kcore", "hardware traces need perf record"),
	refused("--overwrite, --tail-synthesize, --max-size, --switch-output, --switch-output-event, --switch-max-files, "+
		"--timestamp-filename, --control", "bound a recording with -D and --duration, or read it live from -o -"),
	refused("--realtime -r, --aio, --affinity, --threads, --per-thread, --mmap-flush, --no-buffering",
		"one thread empties the rings at least ten times a second; if samples are lost, raise -m"),
	refused("--synth, --proc-map-timeout, --num-thread-synthesize", "the threads and mappings of running processes are always recorded whole"),
	refused("--vmlinux, --debuginfod", "give it to the command that reads the recording"),
	refused("--setup-filter, --clang-path, --clang-opt", "record loads no BPF; --filter works on the fields of tracepoints"),
	refused("--dry-run", "to try the flags, record the command true with -o /dev/null"),
	refused("--verbose -v", "each thing that the kernel refuses gets a warning, and perfsym dump --header-only shows the events"),
}
