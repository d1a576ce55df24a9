package symbolize_test

import (
	"strings"
	"testing"

	fx "github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/fixture/samples"
	"github.com/perfsym/perfsym/symbolize"
)

func TestAdviceIgnoresAddressesBesideTheStack(t *testing.T) {
	data := fx.Recording(t, fx.Info(false), fx.Mmap(1, 1, libBase, 0x1000, "/gone"), fx.Sample(2, 1, libBase, 0x10))
	r := samples.NewReader(t, data, nil)
	for range samples.All(t, r) {
		r.Frame(0x20) // as for the end of a branch
	}
	var advice string
	for _, gap := range r.Summary().Gaps {
		if gap.Reason == symbolize.Unmapped {
			advice += gap.Advice
		}
	}
	if !strings.Contains(advice, "frame pointers") || strings.Contains(advice, "sampled address") {
		t.Errorf("only a caller is unmapped, but the advice is %q", advice)
	}
}
