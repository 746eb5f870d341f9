import { list, path, request } from "../../api/client";
import type { Process } from "../../api/types";
import { useLive, useRights } from "../../hooks";
import { Empty, Loaded } from "../../parts/basics";
import { Ask } from "../../parts/dialog";
import { Table } from "../../parts/table";
import { requireRunning } from "./guest";

const kindOf = ({ process_id: id }: Process) => (id.startsWith("term_") ? "Terminal" : "Command");
const commandOf = (process: Process) => process.command.join(" ");

export function Processes({ id }: { id: string }) {
  const route = path`/v1/sandboxes/${id}/processes`;
  const live = useLive(() => requireRunning(id).then(() => list<Process>(route)), [id]);
  const { changes } = useRights();
  const kill = (process: Process) => request("POST", route + path`/${process.process_id}:kill`);
  const button = (process: Process) => (
    <Ask
      title={`Kill process ${process.pid}?`}
      verb="Kill"
      look="quiet"
      danger
      onSubmit={() => kill(process)}
    >
      <p>It gets SIGKILL, and no chance to clean up.</p>
    </Ask>
  );
  return (
    <Loaded live={live}>
      {({ items, more }) =>
        items.length === 0 ? (
          <Empty title="No processes" command={`sandlot exec ${id} -- sleep 60`}>
            Commands and terminals that are started through the API appear here while they run.
          </Empty>
        ) : (
          <Table
            label="Processes"
            rows={items}
            more={more}
            keyOf={(process) => process.process_id}
            columns={[
              ["PID", (process) => process.pid],
              [
                "Command",
                (process) => (
                  <code class="clip wide" title={commandOf(process)}>
                    {commandOf(process)}
                  </code>
                ),
              ],
              ["User", (process) => <span class="clip">{process.user ?? "default"}</span>],
              ["Kind", kindOf],
              changes && ["Actions", button],
            ]}
          />
        )
      }
    </Loaded>
  );
}
