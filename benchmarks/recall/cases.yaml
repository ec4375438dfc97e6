# Model-labelled: a model wrote the memory, the questions and the answers, and the ranking was
# adjusted with them in view. They show what each route is for, and are no measure of quality.
now: 2026-06-24T10:00
files:
  /AGENTS.md: "You help a small travel company with planning and admin.\n"
  /skills/refund/SKILL.md: "---\nname: refund\ndescription: Refunding a cancelled booking\n---\n# Steps\n1. Look up the payment in Stripe.\n2. Keep the deposit if fewer than 14 days remain.\n"
  /skills/release/SKILL.md: "---\nname: release\ndescription: Publishing the website\n---\nBuild the site, run the link checker, then upload with rsync.\n"
  /notes/auth.md: "---\ntags: [security, login]\naliases: [json web token]\n---\n# JWT\nTokens expire after 15 minutes. Keys are rotated as in [[key-ceremony]].\n"
  /notes/key-ceremony.md: "Two officers open the safe together, once a quarter.\n"
  /notes/badges.md: "---\ntags: [security]\n---\nVisitors wear an orange lanyard.\n"
  /notes/suppliers.md: "# Suppliers\n\n## Coffee\nHill Roasters deliver on Mondays. Terms are in [the contract](legal/hill.md).\n\n## Paper\nBirch & Co, ordered by telephone.\n"
  /notes/legal/hill.md: "Thirty days' notice on either side. Prices are fixed until the spring.\n"
  /notes/printer.md: "# Printer\nError E-4711 means a jam behind the rear tray.\n"
  /notes/accommodation.md: "# Accommodation\nStaff may spend up to 140 euros a night.\n"
  /notes/photography.md: "Photographers need a permit inside the temple grounds.\n"
  /notes/wifi.md: "The guest network is called Harbour, and its code changes weekly.\n"
  /notes/offsite.md: "---\ndate: 2026-03-12\n---\nWe went kayaking and agreed the roadmap.\n"
  /notes/audit.md: "The auditors visit on 2026-09-03.\n"
  /notes/台北.md: "# 辦公室\n台北市的辦公室在信義區，資料庫每天晚上備份。\n"
  /notes/shanghai.md: "# 上海\n供应商的合同需要经理签字，发票寄到财务部。\n"
  /notes/people-zh.md: "新來的設計師叫歐陽曉彤，負責品牌。\n"
  /user/notes/health.md: "Dana is allergic to peanuts and shellfish.\n"
  /user/notes/pets.md: "Our golden retriever Biscuit turned four.\n"
  /user/notes/car.md: "The Volvo needs new brake pads before winter.\n"
conversations:
  january: {at: 2026-01-20T09:00, turns: ["Which Kyoto hotel should we use for the Kyoto group?", "I suggest the Gion hotel in Kyoto, near the river."]}
  march: {at: 2026-03-05T14:00, turns: ["Our budget for brochures is 900 euros.", "Noted."]}
  may: {at: 2026-05-11T11:00, turns: ["The brochures budget is spent, so no more brochures from that budget.", "Understood."]}
  kyoto: {at: 2026-06-17T09:00, turns: ["About the Kyoto hotel: shall we switch?", "Yes. We settled on the Sakura Inn, since it has a lift."]}
  dentist: {at: 2026-06-23T16:00, turns: ["I saw the dentist last Friday, and all is well.", "Good to hear."]}
  meeting-old: {at: 2026-04-02T10:00, turns: ["會議決定：下次會議討論預算，會議改在線上。", "好的。"]}
  meeting-new: {at: 2026-06-18T10:00, turns: ["今天的會議決定增加一位導遊。", "了解。"]}
# Each has the file that must come first or, with `top`, that high. No answer means no hit.
cases:
  - {kind: notes and skills, query: "how do I refund a booking?", answer: /skills/refund/SKILL.md}
  - {kind: notes and skills, query: "publish the website", answer: /skills/release/SKILL.md}
  - {kind: notes and skills, query: "E-4711", answer: /notes/printer.md}
  - {kind: notes and skills, query: "4711", answer: /notes/printer.md}
  - {kind: notes and skills, query: "json web token expiry", answer: /notes/auth.md}
  - {kind: notes and skills, query: "login", answer: /notes/auth.md}
  - {kind: notes and skills, query: "who delivers coffee?", answer: /notes/suppliers.md}
  - {kind: notes and skills, query: "rsync", answer: /skills/release/SKILL.md}
  - {kind: Chinese, query: "台北", answer: /notes/台北.md}
  - {kind: Chinese, query: "臺北的办公室在哪里？", answer: /notes/台北.md}
  - {kind: Chinese, query: "资料库备份", answer: /notes/台北.md}
  - {kind: Chinese, query: "發票要寄到哪裡", answer: /notes/shanghai.md}
  - {kind: Chinese, query: "阳晓", answer: /notes/people-zh.md}
  - {kind: Chinese, query: "财物部", answer: /notes/shanghai.md}
  - {kind: typos, query: "acommodation", answer: /notes/accommodation.md}
  - {kind: typos, query: "penauts", answer: /user/notes/health.md}
  - {kind: typos, query: "Volov", answer: /user/notes/car.md}
  - {kind: typos, query: "lanyrad colour", answer: /notes/badges.md}
  - {kind: typos, query: "photo permit", answer: /notes/photography.md}
  - {kind: dates, query: "what did we decide about the Kyoto hotel last week?", answer: kyoto}
  - {kind: dates, query: "Kyoto hotel in January", answer: january}
  - {kind: dates, query: "brochures budget in March", answer: march}
  - {kind: dates, query: "what happened on 2026-06-19?", answer: dentist}
  - {kind: dates, query: "上週的會議決定了什麼", answer: meeting-new}
  - {kind: dates, query: "what did we do on 12 March?", answer: /notes/offsite.md}
  - {kind: dates, query: "September 2026", answer: /notes/audit.md}
  - {kind: links, query: "when do JWT tokens expire?", answer: /notes/key-ceremony.md, top: 3}
  - {kind: links, query: "Hill Roasters", answer: /notes/legal/hill.md, top: 3}
  - {kind: links, query: "officers and the safe", answer: /notes/auth.md, top: 3}
  - {kind: links, query: "orange lanyard", answer: /notes/auth.md, top: 3}
  - {kind: other words, query: "what is my dog called?", answer: /user/notes/pets.md}
  - {kind: other words, query: "vehicle repairs", answer: /user/notes/car.md}
  - {kind: other words, query: "which foods make her ill?", answer: /user/notes/health.md}
  - {kind: other words, query: "give a customer their money back", answer: /skills/refund/SKILL.md}
  - {kind: no answer, query: "what is the capital of Mongolia?"}
  - {kind: no answer, query: "quantum chromodynamics"}
  - {kind: no answer, query: "who won the football world cup?"}
  - {kind: no answer, query: "how do I tune a violin?"}
  - {kind: no answer, query: "Kubernetes cluster upgrade last week"}
  - {kind: no answer, query: "what happened in 2019?"}
  - {kind: no answer, query: "what is the parental leave policy for staff in Norway?"}
  - {kind: no answer, query: "火星上有生命嗎"}
  - {kind: no answer, query: "what is it?"}
  - {kind: no answer, query: "which tax office handles our payroll?"}
