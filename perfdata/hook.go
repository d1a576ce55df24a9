package perfdata

import "github.com/perfsym/perfsym/internal/perfhook"

func init() {
	perfhook.CopySample = func(dst, src any) { dst.(*Sample).set(src.(*Sample)) }
	perfhook.Parts = func(r any) []string { return r.(*Reader).parts() }
	perfhook.SetPreview = func(r any, show func([]uint64)) {
		r.(*Reader).sort.previewer = &previewer{show: show, decoder: &r.(*Reader).dec}
	}
	perfhook.SetAlarm = func(r any, a perfhook.Alarm) { r.(*Reader).alarm = a }
}
