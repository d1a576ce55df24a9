package perfdata_test

import (
	"fmt"
	"testing"

	"github.com/perfsym/perfsym/perfdata"
)

// The values are built from the shifts and bits in linux/perf_event.h.
func TestDataSource(t *testing.T) {
	for source, want := range map[perfdata.DataSource]string{
		0: "||||false",
		1 | 1<<5 | 1<<19 | 1<<24 | 1<<26 | 15<<33: "||||false",
		0x68100142:                         "load|L1 hit|none|L1 L2 hit|false",
		4 | (4|0x40)<<5 | 0x10<<19 | 2<<24: "store|L3 miss|hitm||true",
		2 | 2<<5 | 13<<33 | 1<<37 | 2<<38 | (4|0x20)<<26: "load|remote RAM hit|peer|walker miss|false",
	} {
		if got := fmt.Sprintf("%s|%s|%s|%s|%v", source.Op(), source.Level(), source.Snoop(), source.TLB(), source.Locked()); got != want {
			t.Errorf("%#x is %q, want %q", uint64(source), got, want)
		}
	}
}
