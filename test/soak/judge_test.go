package main

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestJudge(t *testing.T) {
	level := usage{HeapKiB: 1000, ResidentKiB: 1000, Descriptors: 50, Goroutines: 500}
	for _, test := range []struct {
		from, to int // the rounds that differ
		change   func(*sample)
		miss     string
	}{
		{15, 20, func(s *sample) { s.host.HeapKiB, s.server.ResidentKiB, s.p99 = 1150, 1150, 2*time.Second }, ""},
		{0, 5, func(s *sample) { s.host = usage{1, 1, 1, 1} }, ""},
		{19, 20, func(s *sample) { s.p99 = time.Hour }, ""},
		{15, 20, func(s *sample) { s.host.HeapKiB = 1151 }, "host heap"},
		{15, 20, func(s *sample) { s.server.ResidentKiB = 1151 }, "server RSS"},
		{15, 20, func(s *sample) { s.host.Descriptors++ }, "host descriptors"},
		{15, 20, func(s *sample) { s.server.Goroutines++ }, "server goroutines"},
		{15, 20, func(s *sample) { s.p99 = 2001 * time.Millisecond }, "p99"},
	} {
		samples := slices.Repeat([]sample{{level, level, time.Second}}, rounds)
		for i := test.from; i < test.to; i++ {
			test.change(&samples[i])
		}
		if err := judge(samples, nil, io.Discard); (err == nil) != (test.miss == "") || err != nil && !strings.Contains(err.Error(), test.miss) {
			t.Errorf("got %v, want a miss of %q", err, test.miss)
		}
		if fault := errors.New("a wrong answer"); !errors.Is(judge(samples, fault, io.Discard), fault) {
			t.Error("a fault was no miss")
		}
	}
}
