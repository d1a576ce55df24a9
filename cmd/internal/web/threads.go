package web

import (
	"bytes"
	"cmp"
	"fmt"
	"html/template"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/perfsym/perfsym/internal/frames"
)

// The labels of a sample that say which thread it is from.
const (
	commLabel   = "comm"   // its name
	threadLabel = "thread" // its name and its ID
)

// maxMenu is how many threads the menu offers.
const maxMenu = 30

// threadOf returns the name of the thread of s, alone and with its ID.
func threadOf(s *profile.Sample) (comm, thread string) {
	comm = cmp.Or(strings.Join(s.Label[commLabel], ""), frames.Unknown)
	if tid := s.NumLabel["tid"]; len(tid) > 0 {
		return comm, fmt.Sprintf("%s %d", comm, tid[0])
	}
	return comm, comm
}

// labelThreads gives each sample both labels.
func labelThreads(p *profile.Profile) {
	for _, s := range p.Sample {
		comm, thread := threadOf(s)
		if s.Label == nil {
			s.Label = make(map[string][]string)
		}
		s.Label[commLabel], s.Label[threadLabel] = []string{comm}, []string{thread}
	}
}

// A thread is an entry of the menu.
type thread struct {
	name    string
	percent float64 // of the default sample type
}

// busiestThreads returns the threads for the menu.
func busiestThreads(p *profile.Profile) []thread {
	column := slices.IndexFunc(p.SampleType, func(t *profile.ValueType) bool { return t.Type == p.DefaultSampleType })
	if column < 0 {
		return nil
	}
	weights := make(map[string]float64)
	var total float64
	for _, s := range p.Sample {
		_, name := threadOf(s)
		weights[name] += float64(s.Value[column])
		total += float64(s.Value[column])
	}
	var threads []thread
	for name, weight := range weights {
		threads = append(threads, thread{name, 100 * weight / max(total, 1)})
	}
	slices.SortFunc(threads, func(a, b thread) int { return cmp.Or(cmp.Compare(b.percent, a.percent), cmp.Compare(a.name, b.name)) })
	return threads[:min(len(threads), maxMenu)]
}

type menuItem struct {
	Text, Link string
	Current    bool
}

var threadMenu = template.Must(template.New("").Parse(`<div id="threads" class="menu-item">
<div class="menu-name">Threads <i class="downArrow"></i></div>
<div class="submenu">{{range .}}
<a href="{{.Link}}">{{if .Current}}<span class="menu-check-mark">✓</span>{{end}}{{.Text}}</a>{{end}}
</div></div>
`))

// addThreadMenu adds a menu to the page that query gave. Its entries set pprof's
// filter on labels, which the other views then keep.
func addThreadMenu(page []byte, threads []thread, query url.Values) ([]byte, error) {
	item := func(text, filter string) menuItem {
		q := maps.Clone(query)
		q.Set("tf", filter)
		return menuItem{text, "?" + q.Encode(), filter == query.Get("tf")}
	}
	items := []menuItem{item("All", "")}
	for _, t := range threads {
		// pprof would cut the expression at a comma.
		pattern := strings.ReplaceAll(regexp.QuoteMeta(t.name), ",", `\x2c`)
		items = append(items, item(fmt.Sprintf("%s (%.1f%%)", t.name, t.percent), threadLabel+"=^"+pattern+"$"))
	}
	at := bytes.Index(page, []byte(`<div id="refine"`))
	if at < 0 {
		return nil, errLayout
	}
	var menu bytes.Buffer
	err := threadMenu.Execute(&menu, items)
	return slices.Concat(page[:at], menu.Bytes(), page[at:]), err
}
