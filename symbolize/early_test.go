package symbolize_test

import (
	"testing"

	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/perfdata"
)

func TestChainsThatEndEarlyAreExplained(t *testing.T) {
	main, off := fx.ELF(t, "", "main")
	copy(main[off:], "\xe8\x00\x00\x00\x00") // a call
	work, _ := fx.ELF(t, "", "work")
	const inWork, inMain = 0x400000, 0x500000
	for name, tt := range map[string]struct {
		whole    int // of 100 stacks
		depth    uint16
		warnings []string
	}{
		"most end early":     {10, 0, []string{"about 90% of the stacks end before they reach main or the start of their thread, as with -g"}},
		"most were cut":      {0, 1, []string{"since the kernel cut them to a depth of 1;"}},
		"few end early":      {60, 0, nil},
		"whole at the limit": {100, 2, nil},
	} {
		t.Run(name, func(t *testing.T) {
			sc := scene{
				info:     fx.Info(true),
				files:    map[string][]byte{"/main": main, "/work": work},
				records:  []perfdata.Record{fx.Mmap(1, jitPID, inWork, 0x1000, "/work"), fx.Mmap(1, jitPID, inMain, 0x1000, "/main")},
				warnings: tt.warnings,
			}
			sc.info.Events[0].Attr.SampleMaxStack = tt.depth
			for i := range 100 {
				if i < tt.whole {
					sc.records, sc.want = append(sc.records, hit(ms, inWork+off, inMain+off+5)), append(sc.want, "work main")
				} else {
					sc.records, sc.want = append(sc.records, hit(ms, inWork+off)), append(sc.want, "work")
				}
			}
			sc.check(t)
		})
	}
}
