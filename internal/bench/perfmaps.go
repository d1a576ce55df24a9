package main

import (
	"fmt"
	"os"
	"path/filepath"

	fx "github.com/perfsym/perfsym/internal/fixture"
)

const perfMaps = "perf-maps"

// manyPerfMaps has processes that run anonymous code, half of them with a perf
// map. Nothing records where a perf map is, so these lie beside the recording.
func manyPerfMaps(s *scene, times int) error {
	const arena = 0x7e00_0000_0000
	dir := filepath.Join(filepath.Dir(s.name), fmt.Sprint(times, ".maps"))
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for i := range 2000 * times {
		pid := 5_000_000 + i
		s.emit(fx.Exec(s.now(), pid, "vm"))
		s.emit(fx.Mmap(s.now(), pid, arena, 0x1000, "//anon"))
		s.emit(fx.Sample(s.now(), pid, arena))
		s.emit(fx.Exit(s.now(), pid))
		if i%2 == 0 {
			continue
		}
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("perf-%d.map", pid)), fmt.Appendf(nil, "%x 40 f\n", uint64(arena)), 0o666); err != nil {
			return err
		}
	}
	return nil
}
