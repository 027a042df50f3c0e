package gateway_test

import (
	"strings"
	"testing"

	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/gateway"
)

func TestATaskIsRelayed(t *testing.T) {
	acrossEras(t, func(r *rig, revision, upstream string) {
		s := r.serve(r.config(upstream), gateway.Options{Identify: byToken})
		send := func(method string, params args) reply { return s.request("ada", method, withTasks, params) }
		if revision == oldEra {
			session := s.hello("ada")
			r.want(session.body, `"tasks":{`)
			send = func(method string, params args) reply { return s.inSession("ada", session, method, params) }
			r.want(send("tools/list", args{}).body, `"taskSupport":"optional"`)
		}
		begin := func(text string) args {
			created := r.result(send("tools/call", args{"name": "up__job", "arguments": args{"text": text}, "task": args{}}))
			r.equal(receive(r, r.up.begun), text)
			return args{"taskId": created.TaskID + created.Task.TaskID}
		}
		await := func(task args, part string) {
			r.eventually(func() bool { return strings.Contains(send("tasks/get", task).body, part) })
		}
		kept, dropped := begin("kept"), begin("dropped")
		await(kept, "grinding kept")
		await(dropped, "grinding dropped")
		r.wantNot(send("tasks/cancel", dropped).body, `"error"`)
		r.equal(receive(r, r.up.stopped), "dropped")
		await(dropped, `"cancelled"`)

		close(r.up.release)
		await(kept, `"completed"`)
		r.want(send(map[string]string{oldEra: "tasks/result", newEra: "tasks/get"}[revision], kept).body, "released kept")
		r.equal(strings.Count(r.audit.String(), `"outcome":"ok"`), 1)
	})
}

func TestATasksQuestionReachesItsClient(t *testing.T) {
	acrossEras(t, func(r *rig, revision, upstream string) {
		ada := r.serve(r.config(upstream), gateway.Options{Identify: byToken}).connect("ada", revision, answering("ada"))
		ada.tools()
		r.equal(ada.call("up__job", args{"text": "ask"}, client.WithTask()), "ok ada/in a task")
		r.equal(ada.call("up__job", args{"text": "ask"}), "ok ada/in a task")
	})
}

func TestAClientWithoutTasks(t *testing.T) {
	eachEra(t, func(r *rig, upstream string) {
		s := r.serve(r.config(upstream), gateway.Options{Identify: byToken})
		close(r.up.release)
		// A newer upstream learns that the client has none. An older one's task is followed.
		r.want(s.request("ada", "tools/call", args{}, args{"name": "up__job"}).body, map[string]string{oldEra: "released", newEra: "-32021"}[upstream])
		r.want(s.inSession("ada", s.hello("ada"), "tools/call", args{"name": "up__job"}).body, "released")
	})
}
