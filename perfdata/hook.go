package perfdata

import "github.com/perfsym/perfsym/internal/perfhook"

func init() {
	perfhook.CopySample = func(dst, src any) { dst.(*Sample).set(src.(*Sample)) }
	perfhook.Parts = func(r any) []string { return r.(*Reader).parts() }
	perfhook.SetAlarm = func(r any, a perfhook.Alarm) { r.(*Reader).alarm = a }
}
