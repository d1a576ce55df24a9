package capture

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/perfsym/perfsym/internal/cpulist"
	"github.com/perfsym/perfsym/perfdata"
)

const pmuDir = "sys/bus/event_source/devices"

// A pmu is a source of events that sysfs describes.
type pmu struct {
	root   fs.FS
	name   string
	number perfdata.EventType
	cpus   []int // nil if it serves all
	core   bool  // it counts the generic hardware events
}

func loadPMU(root fs.FS, name string) (*pmu, error) {
	p := &pmu{root: root, name: name, core: name == "cpu"}
	text, err := p.read("type")
	if err != nil {
		return nil, err
	}
	number, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return nil, fmt.Errorf("the type of PMU %s: %w", name, err)
	}
	p.number = perfdata.EventType(number)
	// One kind of core has "cpus". A PMU outside the cores has "cpumask".
	for _, file := range []string{"cpus", "cpumask"} {
		if text, err := p.read(file); err == nil && text != "" {
			p.core = p.core || file == "cpus"
			if p.cpus, err = cpulist.Parse(text); err != nil {
				return nil, fmt.Errorf("the %s of PMU %s: %w", file, name, err)
			}
		}
	}
	return p, nil
}

func (p *pmu) read(file string) (string, error) {
	return readText(p.root, pmuDir+"/"+p.name+"/"+file)
}

// readText returns the content of a one-line file.
func readText(root fs.FS, name string) (string, error) {
	b, err := fs.ReadFile(root, name)
	return strings.TrimSpace(string(b)), err
}

// hybridCores returns the PMUs of an Intel CPU with two kinds of core, where a
// generic event must say which it means. On Arm the CPU number decides.
func hybridCores(root fs.FS) []*pmu {
	var pmus []*pmu
	for _, name := range []string{"cpu_core", "cpu_atom", "cpu_lowpower"} {
		if p, err := loadPMU(root, name); err == nil && p.cpus != nil {
			pmus = append(pmus, p)
		}
	}
	return pmus
}

func pmusWithEvent(root fs.FS, name string) []*pmu {
	var pmus []*pmu
	entries, _ := fs.ReadDir(root, pmuDir) // without sysfs, no PMU has the event
	for _, entry := range entries {
		p, _ := loadPMU(root, entry.Name())
		if _, ok := p.event(name); ok {
			pmus = append(pmus, p)
		}
	}
	return pmus
}

// event returns the terms that a named event stands for. A nil PMU has none.
func (p *pmu) event(name string) (terms string, ok bool) {
	// Files with a dot give an event's unit and scale.
	if p == nil || name == "" || strings.ContainsAny(name, "=.") {
		return "", false
	}
	names := []string{name, strings.ToLower(name)}
	for _, synonyms := range hardwareNames {
		if p.core && slices.Contains(synonyms, names[1]) {
			names = append(names, synonyms...)
		}
	}
	for _, name := range names {
		if terms, err := p.read("events/" + name); err == nil {
			return terms, true
		}
	}
	return "", false
}

func (p *pmu) hasField(name string) bool {
	_, err := p.read("format/" + name)
	return err == nil
}

// writesTrace reports whether the PMU's output goes to an AUX buffer.
func (p *pmu) writesTrace() bool {
	for _, prefix := range []string{"arm_spe", "intel_pt", "intel_bts", "cs_etm", "hisi_ptt"} {
		if strings.HasPrefix(p.name, prefix) {
			return true
		}
	}
	return false
}

var configWords = map[string]int{"config": 0, "config1": 1, "config2": 2}

// setField stores value in the bits that the PMU's format file for the field
// lists, as in "config:0-7,32-35". The low bits of value go first.
func (p *pmu) setField(config *[3]uint64, field string, value uint64) error {
	format, err := p.read("format/" + field)
	if err != nil {
		return fmt.Errorf("PMU %s has no event or term %q; see /%s", p.name, field, path.Join(pmuDir, p.name))
	}
	name, list, _ := strings.Cut(format, ":")
	word, ok := configWords[name]
	bits, err := cpulist.Parse(list)
	if !ok || err != nil || bits[len(bits)-1] > 63 {
		return fmt.Errorf("term %s of PMU %s has the unsupported format %q", field, p.name, format)
	}
	if value>>len(bits) != 0 {
		return fmt.Errorf("%s=%#x does not fit in the term's %d bits", field, value, len(bits))
	}
	for i, bit := range bits {
		config[word] = config[word]&^(1<<bit) | value>>i&1<<bit
	}
	return nil
}
