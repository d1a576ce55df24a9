package filter

import (
	"slices"

	"github.com/perfsym/perfsym/internal/batch"
	"github.com/perfsym/perfsym/internal/frames"
)

// Code chooses samples by the sampled address. Callers do not count.
type Code struct {
	Files   Names // paths as recorded, or their last elements
	Symbols Names // enclosing functions, by name or by label
}

func (c *Code) empty() bool { return len(c.Files)+len(c.Symbols) == 0 }

func (c *Code) wants(f batch.Frame) bool {
	return c.Files.AllowsFile(frames.File(&f)) &&
		(len(c.Symbols) == 0 || slices.Contains(c.Symbols, frames.Name(&f)) || slices.Contains(c.Symbols, frames.Label(&f)))
}

type codeSource struct {
	batch.Source
	Code
	chosen batch.Memo[choice] // by frame
}

func (s *codeSource) Read(b *batch.Batch, n int) error {
	err := s.Source.Read(b, n)
	chosen := s.chosen.Frames(b)
	b.Keep(func(r *batch.Row) bool {
		if r.Side() {
			return true
		}
		stack := b.Stack(r)
		c := &chosen[stack[0]]
		if !c.made {
			*c = choice{true, s.wants(b.Frame(stack[0]))}
		}
		return c.wanted
	})
	return err
}
