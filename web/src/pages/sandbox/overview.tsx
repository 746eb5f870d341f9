import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { get, isRefusal, path } from "../../api/client";
import type { Sandbox, Stats } from "../../api/types";
import { bytes, mebibytes, metadataText, shape, shortId } from "../../format";
import { useLive } from "../../hooks";
import { Message, Problem, When } from "../../parts/basics";
import { Chart } from "../../parts/chart";
import { href } from "../../route";

const SAMPLES_KEPT = 128;
const ISOLATION = { kvm: "KVM", emulated: "Emulated, which is not a security boundary" };

type Sample = Stats & { time: number };
type Fact = [term: string, value: ComponentChildren];

function Usage({ id, vcpus }: { id: string; vcpus: number }) {
  const kept = useRef<Sample[]>([]);
  async function sample() {
    const stats = await get<Stats>(path`/v1/sandboxes/${id}/stats`);
    kept.current = [...kept.current.slice(-SAMPLES_KEPT), { ...stats, time: performance.now() }];
    return kept.current;
  }
  const { value: samples = [], error } = useLive(sample, [id], 1);
  const cpu = samples.flatMap((later, index) => {
    const earlier = samples[index - 1];
    if (!earlier) return [];
    const busy = (later.cpu_usage_usec - earlier.cpu_usage_usec) / 1000;
    const share = busy / (later.time - earlier.time) / vcpus;
    return { time: later.time, share: Math.min(Math.max(share, 0), 1) };
  });
  const memory = samples.map((each) => ({ ...each, share: each.memory_current / each.memory_max }));
  const [busy, latest] = [cpu.at(-1), samples.at(-1)];
  return (
    <>
      <Problem error={isRefusal(error, 409) ? undefined : error} />
      <div class="pair">
        <Chart
          title="CPU"
          points={cpu}
          reading={busy && `${Math.round(100 * busy.share)}%`}
          top={`${vcpus} vCPU`}
        />
        <Chart
          title="Memory"
          points={memory}
          reading={latest && bytes(latest.memory_current)}
          top={latest ? bytes(latest.memory_max) : "…"}
        />
      </div>
    </>
  );
}

const Facts = ({ title, facts }: { title: string; facts: Fact[] }) => (
  <section class="card padded">
    <h2>{title}</h2>
    {facts.length === 0 && <p class="muted">None was given.</p>}
    <dl>
      {facts.map(([term, value]) => (
        <div key={term}>
          <dt>{term}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  </section>
);

function detailsOf(sandbox: Sandbox) {
  const { effective_resources: size, origin, isolation, expires_at } = sandbox;
  const facts: Fact[] = [
    ["Template", sandbox.template],
    ["Size", size && `${shape(size)} · ${mebibytes(size.disk_mib)} disk`],
    ["VMM", sandbox.vmm],
    ["Isolation", isolation && ISOLATION[isolation]],
    ["Node", sandbox.node_id],
    ["Started from", sandbox.started_from],
    [
      "Copy of",
      origin && <a href={href(["sandboxes", origin.sandbox_id])}>{shortId(origin.sandbox_id)}</a>,
    ],
    ["Created", <When time={sandbox.created_at} />],
    [`Due to ${sandbox.idle_action}`, expires_at && <When time={expires_at} />],
  ];
  return facts.filter(([, value]) => value);
}

export function Overview({ sandbox }: { sandbox: Sandbox }) {
  const { id, state, effective_resources: size } = sandbox;
  const metadata = Object.entries(sandbox.metadata);
  const ready = sandbox.conditions.find(({ condition_type }) => condition_type === "ready");
  // Its reason differs from the state only when there is something to tell.
  const news = ready?.reason !== state && ready?.message;
  return (
    <>
      {news && (
        <p class={state === "failed" ? "problem" : "notice"}>
          <Message text={news} />
        </p>
      )}
      {state === "running" && size && <Usage id={id} vcpus={size.vcpu} />}
      <div class="pair">
        <Facts title="Details" facts={detailsOf(sandbox)} />
        <Facts
          title="Metadata"
          facts={metadata.map(([key, value]) => [key, metadataText(value)])}
        />
      </div>
    </>
  );
}
