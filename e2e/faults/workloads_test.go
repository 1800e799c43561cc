package faults_test

import "slices"

// workload is a kind of client. One runs for each of the users.
type workload struct {
	work func(worker)
	// Its checks have had something to judge once each of these operations has succeeded, or been refused.
	succeeded, refused []string
}

func workloads() []workload {
	tabs := func(k kind, more ...string) workload {
		return workload{
			func(w worker) { w.tab(k) }, slices.Concat([]string{"invoke", "status", "rotate agent"}, overEachBinding(), scenesOf(k), more),
			[]string{"invoke, repeated", "invoke, revoked", "invoke, rotated", "as a stranger"},
		}
	}
	return append([]workload{
		tabs(older), tabs(gated, severalAgents(gated)), tabs(goHost, severalAgents(goHost)),
		{worker.backEnd, []string{"refresh", "revoke"}, []string{"refresh"}},
		{worker.leaseHolders, []string{"claim", "renew", "save", "release"}, []string{"save", "claim"}},
	}, accountWorkloads()...)
}

// covered reports whether every check has had something to judge.
func (t *tally) covered() bool {
	counts := t.read()
	return !slices.ContainsFunc(workloads(), func(load workload) bool {
		return slices.ContainsFunc(load.succeeded, func(op string) bool { return counts[op].succeeded == 0 }) ||
			slices.ContainsFunc(load.refused, func(op string) bool { return counts[op].refused == 0 })
	})
}
