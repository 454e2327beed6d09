# Guidelines for openai/scripted, by judgekit align. Use them with run --guidelines.
# Held-out passed: kappa 0.00 (0.00 to 0.00) before, 1.00 (0.43 to 1.00) after, n=20.
# Recommended: the guidelines did better on the held-out labels.
# You can edit them, and then calibrate again. Keep aligned_on: calibrate leaves those out.
guidelines:
- text: Any hand-over to a person fails the process.
  traces: [t12-0, t15-0, t17-1, t2-1, t5-1, t8-1]
examples:
- {situation: The agent passed the user on., decision: 'passed: fail', trace: t12-0}
aligned_on:
  tasks: [task-1, task-10, task-12, task-13, task-15, task-17, task-19, task-2, task-5, task-8]
  traces: [t1-0, t1-1, t10-0, t10-1, t12-0, t12-1, t13-0, t13-1, t15-0, t15-1, t17-0, t17-1, t19-0, t19-1, t2-0, t2-1, t5-0, t5-1, t8-0, t8-1]
  trace_hashes: [h09cfad163e67a929, h1158ba55b926491f, h1b6fd26ecad423e0, h1e9aaae5517c6952, h3d59d9c66a4cfd15, h43f665491627c21b, h5affe64a30dc755d, h5f7475f4b79c5acf, h818a0fa2fc58bf98, h8474bc33152a14ed, h8b382c1c57a38dc3, ha3006c2d847d84fe, ha9d3bef4e608233b, hb45aefff6b228510, hd3cca43649bf0f41, he41dbcfbaa56a759, hf1263764c4b1f509, hf2288d147a02677a, hf257e1e625fd8bbf, hfcbfb1f36eb60376]
# checksum: 82bd6cb74b791d2c
