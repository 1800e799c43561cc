package envelope

import (
	"strconv"

	"github.com/postern/postern/internal/scope"
	"github.com/postern/postern/internal/wire"
)

// trimDescription removes whatever names a capability outside the scope, in case the page did not.
func trimDescription(description wire.Object, allowed scope.Scope) wire.Object {
	capabilities, _ := filter(description.Get("capabilities"), keepCapability(allowed))
	tasks, _ := filter(description.Get("tasks"), func(task wire.Object) wire.Object { return trimTask(task, allowed) })
	description = description.With("capabilities", capabilities).With("tasks", tasks)

	context, ok := wire.Members(description.Get("context"))
	if !ok {
		return description
	}
	unavailable, removed := filter(context.Get("unavailable"), keepCapability(allowed))
	if total, ok := wire.Integer(context.Get("unavailableTotal")); ok {
		context = context.With("unavailableTotal", strconv.AppendInt(nil, max(total-int64(removed), 0), 10))
	}
	return description.With("context", context.With("unavailable", unavailable).Raw())
}

func trimAfter(response wire.Object, allowed scope.Scope) wire.Object {
	after, ok := wire.Members(response.Get("after"))
	if !ok {
		return response
	}
	capabilities, removed := filter(after.Get("capabilities"), keepCapability(allowed))
	// An empty list would still tell that something hidden appeared.
	if removed > 0 && string(capabilities) == "[]" {
		if capabilities = nil; len(after) == 1 {
			return response.With("after", nil)
		}
	}
	return response.With("after", after.With("capabilities", capabilities).Raw())
}

func keepCapability(allowed scope.Scope) func(wire.Object) wire.Object {
	return func(capability wire.Object) wire.Object {
		id, folded := capability.Text("id"), capability.Get("record").Kind() == '{'
		if allowed.Covers(id) || folded && allowed.AllowsSomeRow(id) {
			return capability
		}
		return nil
	}
}

// trimTask drops a task that needs a step outside the scope. An optional step is dropped alone.
func trimTask(task wire.Object, allowed scope.Scope) wire.Object {
	possible := true
	steps, _ := filter(task.Get("steps"), func(step wire.Object) wire.Object {
		if allowed.AllowsSomeRow(step.Text("action")) {
			return step
		}
		possible = possible && step.Get("optional").Kind() == 't'
		return nil
	})
	if !possible {
		return nil
	}
	return task.With("steps", steps)
}

// filter passes each object of a list through keep, which returns nil to remove it.
// What is not a list of objects cannot be checked, so it is removed too.
func filter(list wire.Raw, keep func(wire.Object) wire.Object) (kept wire.Raw, removed int) {
	if list == nil {
		return nil, 0
	}
	items, _ := wire.List(list)
	kept = append(make(wire.Raw, 0, len(list)), '[')
	for _, item := range items {
		object, ok := wire.Members(item)
		if ok {
			object = keep(object)
		}
		if !ok || object == nil {
			removed++
			continue
		}
		if len(kept) > 1 {
			kept = append(kept, ',')
		}
		kept = append(kept, object.Raw()...)
	}
	return append(kept, ']'), removed
}
