package capture

import (
	"errors"
	"fmt"
	"syscall"
)

// extras is a set of the parts of an attr that a recording can do without.
type extras uint8

const (
	extraMmap2 extras = 1 << iota
	extraClock
	extraCommExec
	extraKsymbol
	extraBuildID
	extraLostCount

	allExtras = extraLostCount<<1 - 1
)

// extraFeatures has the extras in the order of their bits: the oldest and most
// valuable first.
var extraFeatures = []Feature{
	{Name: "mmap2", Effect: "mappings have no protection bits or build IDs"},
	{Name: "use_clockid", Effect: "times are those of the kernel's own clock, so jitdumps may not line up"},
	{Name: "comm_exec", Effect: "an exec looks like a change of name"},
	{Name: "ksymbol", Effect: "BPF programs loaded during the recording have no names"},
	{Name: "build_id", Effect: "build IDs are read from the files after they are mapped"},
	{Name: "read_format", Effect: "samples lost at the very end are not counted"},
}

// A variant is an event with a choice of the things that a kernel may refuse.
// Its precise field may be lower than was asked for.
type variant struct {
	event
	extras  extras
	virtual bool // set exclude_guest or exclude_host, as the modifiers say
}

// A probe asks the kernel whether it would open a variant.
type probe func(variant) error

// negotiate finds the variant nearest to e that the kernel accepts, and lists
// what it lacks.
func (try probe) negotiate(e event) (variant, []Feature, error) {
	v, err := try.atSomeLevel(e)
	replaced := err != nil && e.isCycles() && !e.branches && !isFatal(err)
	if replaced {
		v, err = try.atSomeLevel(e.asCPUClock())
	}
	if err != nil {
		return v, nil, err
	}

	var dropped []Feature
	drop := func(name, effect string) { dropped = append(dropped, Feature{e.name, name, effect}) }
	if replaced {
		drop("cycles", "the CPU cannot sample them here, so the timer cpu-clock is used")
	} else if v.precise < e.precise && !e.bestPrecise {
		drop("precise_ip", fmt.Sprintf("the precision is %d, not %d", v.precise, e.precise))
	}
	switch {
	case v.user == e.user:
	case e.onlyInKernel():
		drop("kernel", "the event happens only there, so it will have no samples; "+kernelAdvice)
	default:
		drop("kernel", "only user code is sampled; "+kernelAdvice)
	}
	switch {
	case v.virtual || e.guest && e.host:
	case e.guest:
		drop("exclude_host", "the host is counted with its guests")
	default:
		drop("exclude_guest", "guests are counted with the host")
	}
	if v.extras&extraMmap2 == 0 {
		v.extras &^= extraBuildID // which only MMAP2 has room for
	}
	for i, f := range extraFeatures {
		if v.extras&(1<<i) == 0 {
			drop(f.Name, f.Effect)
		}
	}
	return v, dropped, nil
}

// atSomeLevel leaves the kernel out if it may not be profiled, unless the user
// chose the levels.
func (try probe) atSomeLevel(e event) (variant, error) {
	v, err := try.best(e)
	if isDenied(err) && e.anyLevel() {
		return try.best(e.asUserOnly())
	}
	return v, err
}

// best takes things off e until the kernel accepts it, then puts back each one
// that it can. An error does not say which part was refused, so the first step
// alone would lose every feature that comes before the culprit.
func (try probe) best(e event) (variant, error) {
	v := variant{event: e, extras: allExtras}
	err := try.eitherWay(&v)
	for err != nil {
		switch {
		case isFatal(err) || v.extras == 0:
			return v, err
		case v.precise > 0:
			v.precise = 0
		default:
			v.extras >>= 1
		}
		err = try.eitherWay(&v)
	}

	for i := range extraFeatures {
		more := v
		more.extras |= 1 << i
		if more.extras != v.extras && try.eitherWay(&more) == nil {
			v = more
		}
	}
	for precise := e.precise; precise > v.precise; precise-- {
		more := v
		more.precise = precise
		if try.eitherWay(&more) == nil {
			v = more
		}
	}
	return v, nil
}

// eitherWay tries v with exclude_guest or exclude_host, then without, and
// leaves in v the form that worked. Neither form is always the safer one: the
// Cortex-A9 refuses these bits, and the Apple M1 demands exclude_guest.
func (try probe) eitherWay(v *variant) error {
	v.virtual = true
	err := try(*v)
	if !errors.Is(err, syscall.EINVAL) && !errors.Is(err, syscall.EOPNOTSUPP) {
		return err
	}
	v.virtual = false
	return try(*v)
}

func isDenied(err error) bool { return errors.Is(err, syscall.EACCES) || errors.Is(err, syscall.EPERM) }

// isFatal reports whether err has nothing to do with the attr.
func isFatal(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.ESRCH, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOSYS, syscall.EINTR:
		return true
	}
	return false
}
