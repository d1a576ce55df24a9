package script

import (
	"fmt"
	"strings"

	"github.com/perfsym/perfsym/internal/escape"
	"github.com/perfsym/perfsym/perfdata"
)

// appendHeader appends comments on the recording, with the words of "perf script
// --header". FlameGraph's scripts take the program's name from the command line.
func appendHeader(b []byte, info *perfdata.Info) []byte {
	line := func(known bool, format string, args ...any) {
		if known {
			b = append(escape.Append(append(b, "# "...), fmt.Sprintf(format, args...)), '\n')
		}
	}
	line(true, "========")
	line(info.Hostname != "", "hostname : %s", info.Hostname)
	line(info.Release != "", "os release : %s", info.Release)
	line(info.Version != "", "perf version : %s", info.Version)
	line(info.Arch != "", "arch : %s", info.Arch)
	line(info.OnlineCPUs != 0, "nrcpus online : %d", info.OnlineCPUs)
	line(info.CPUs != 0, "nrcpus avail : %d", info.CPUs)
	line(info.CPUDesc != "", "cpudesc : %s", info.CPUDesc)
	line(info.CPUID != "", "cpuid : %s", info.CPUID)
	line(info.TotalMem != 0, "total memory : %d kB", info.TotalMem)
	line(len(info.Cmdline) > 0, "cmdline : %s ", strings.Join(info.Cmdline, " "))
	for _, e := range info.Events {
		line(true, "event : name = %s, type = %d, config = %s", e.Name, e.Attr.Type, cHex(e.Attr.Config))
	}
	first, last := info.FirstSample, info.LastSample
	line(last != 0, "time of first sample : %d.%06d", first/1e9, first%1e9/1e3)
	line(last != 0, "time of last sample : %d.%06d", last/1e9, last%1e9/1e3)
	line(last != 0 && last >= first, "sample duration : %10.3f ms", float64(last-first)/1e6)
	line(true, "========")
	return append(b, "#\n"...)
}
