package job

import (
	"context"
	"slices"
)

// Await opens those of the job's inputs, and of more, that are pipes. It returns
// the context for the work on all of them. If an interrupt ends a recorder, as
// [Stream] describes, that context goes on, so the other inputs are read whole.
//
// Run and its kin call Await themselves. A command that runs a job twice for one
// result calls it first, and done after the last run.
func (j *Job) Await(ctx context.Context, more ...string) (_ context.Context, done func()) {
	if j.pipes != nil {
		return ctx, func() {}
	}
	pipes := make(map[string]*Stream)
	for _, input := range slices.Concat(j.Inputs, more) {
		if pipes[input] != nil {
			continue
		}
		if s := AwaitStream(ctx, input, j.Stdin, j.Console); s != nil {
			pipes[input] = s
		}
	}
	if len(pipes) == 0 {
		return ctx, func() {}
	}
	j.pipes = pipes
	work, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		for _, s := range pipes {
			<-s.settled
			if s.outlasted {
				return
			}
		}
		cancel(context.Cause(ctx))
	})
	return work, func() {
		stop()
		cancel(nil)
		for _, s := range pipes {
			s.Close()
		}
		j.pipes = nil
	}
}
