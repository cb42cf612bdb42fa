package main

import "testing"

func TestLearnsTheSpirals(t *testing.T) {
	if accuracy, err := run(); err != nil || accuracy < 0.98 {
		t.Errorf("accuracy %v, error %v", accuracy, err)
	}
}
