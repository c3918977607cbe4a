const PATHS = {
  plus: 'M8 3v10M3 8h10',
  send: 'M8 13V3M3.5 7.5 8 3l4.5 4.5',
  down: 'M8 3v10M3.5 8.5 8 13l4.5-4.5',
  stop: 'M4.5 4.5h7v7h-7z',
  check: 'M3.5 8.5 6.5 11.5 12.5 4.5',
  cross: 'M4 4l8 8M12 4l-8 8',
  left: 'M10 3.5 5.5 8l4.5 4.5',
  right: 'M6 3.5 10.5 8 6 12.5',
  first: 'M12 3.5 7.5 8l4.5 4.5M4.5 3.5v9',
  last: 'M4 3.5 8.5 8 4 12.5M11.5 3.5v9',
  menu: 'M2.5 4h11M2.5 8h11M2.5 12h11',
  boxes: 'M5.5 4.5 2 8l3.5 3.5M10.5 4.5 14 8l-3.5 3.5',
  diff: 'M8 2.5v7M4.5 6h7M4.5 13h7',
  download: 'M8 2.5v8M4.5 7 8 10.5 11.5 7M3 13.5h10',
  trash: 'M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9',
  pencil: 'M3 13l.7-3L11 2.7 13.3 5 6 12.3zM9.5 4.2l2.3 2.3',
  fork: 'M4.5 2.5v11M4.5 10.5c0-3 7-1.5 7-5v-3',
  file: 'M4 2h5l3.5 3.5V14H4zM9 2v3.5h3.5',
  copy: 'M5.5 5.5h8v8h-8zM10.5 5.5v-3h-8v8h3',
  pause: 'M6 4v8M10 4v8',
  clock: 'M8 2.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 0 0 0-11M8 5.5V8l2 1',
  question: 'M5.5 6a2.5 2.5 0 1 1 3.7 2.2C8.4 8.6 8 9 8 9.8M8 12.8v.1',
  spinner: 'M8 2.5A5.5 5.5 0 1 1 2.5 8',
} as const;

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

interface IconButtonProps {
  readonly icon: IconName;
  readonly label: string;
  readonly onClick: () => void;
  readonly pressed?: boolean;
  readonly disabled?: boolean;
  /** Ignores the second click of a double click, which may land on the same button of the next screen. */
  readonly once?: boolean;
}

export function IconButton({ icon, label, pressed, once, onClick, ...rest }: IconButtonProps) {
  const click = ({ detail }: MouseEvent) => (once && detail > 1) || onClick();
  return (
    <button
      type="button"
      class="icon-button"
      aria-label={label}
      title={label}
      aria-pressed={pressed}
      onClick={click}
      {...rest}
    >
      <Icon name={icon} />
    </button>
  );
}
