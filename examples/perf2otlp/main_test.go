package main

import (
	"testing"

	"github.com/perfsym/perfsym/internal/fixture"
	"github.com/perfsym/perfsym/internal/fixture/otlptest"
)

func TestEverySampleIsSent(t *testing.T) {
	rec := otlptest.NewReceiver(t, nil)
	err := convert(t.Context(), fixture.Program(t), []string{rec.URL})
	if _, profiles := rec.Taken(); err != nil || otlptest.Total(profiles) != 5 {
		t.Errorf("error %v, profiles %+v", err, profiles)
	}
}
