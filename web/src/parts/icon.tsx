const OUTLINES = {
  sandboxes: "M8 1.5l6 3v7l-6 3-6-3v-7zM2 4.5l6 3 6-3M8 7.5v7",
  templates: "M8 2l6.5 3L8 8 1.5 5zM1.5 8L8 11l6.5-3M1.5 11L8 14l6.5-3",
  pools: "M9 1.5L3 9h4.5L7 14.5 13 7H8.5z",
  nodes: "M2 2.5h12v4.5H2zM2 9h12v4.5H2zM4.5 4.75h1M4.5 11.25h1",
  keys: "M7.3 8.7a3.2 3.2 0 1 0 0 .01L14 2M11.5 4.5l2 2",
  folder: "M1.5 3h4.5l1.5 2h7v8h-13z",
  file: "M3.5 1.5H9L12.5 5v9.5h-9zM9 1.5V5h3.5",
  snapshot: "M1.5 4.5h3L6 2.5h4l1.5 2h3v9h-13zM8 6.5a2.2 2.2 0 1 0 .01 0",
};

export const Icon = ({ name }: { name: keyof typeof OUTLINES }) => (
  <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
    <path d={OUTLINES[name]} />
  </svg>
);
