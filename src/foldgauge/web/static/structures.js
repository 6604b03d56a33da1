// The page that ranks structure files.

import { $ } from "/views/dom.js";
import { withErrorReporting } from "/views/messages.js";
import { openWorkbench } from "/views/workbench.js";
import { acceptFiles, bindFileChooser } from "./files.js";
import { PageJobs } from "./page_jobs.js";
import { createFormData } from "./server.js";

const pageJobs = new PageJobs({
  resultPath: "ranking",
  async showResult(ranking, source, isNew) {
    $("#result").hidden = false;
    const onShow = ({ name }) => history.replaceState({ name }, "");
    await openWorkbench({ ...source, onShow }, ranking, { name: history.state?.name, keepView: !isNew });
    if (isNew) $("#result").scrollIntoView();
  },
  showOptions: (ranking) => ($("#consensus").checked = ranking.consensus),
  clearResult: () => ($("#result").hidden = true),
});

const getConsensusField = () => ["consensus", $("#consensus").checked];

const submitFiles = acceptFiles($("#structures"), $("#example"), "5eep.zip", (files) => {
  const fields = files.map((file) => (file.path ? ["in_folders", file, file.path] : ["files", file]));
  return pageJobs.startUpload("structures", createFormData([...fields, getConsensusField()]));
});
bindFileChooser($("#directory"), submitFiles, $("#choose-directory"));

$("#consensus").onchange = withErrorReporting(() => pageJobs.setOption("consensus", createFormData([getConsensusField()])));

const addNatives = (files) => pageJobs.updateShown("natives", createFormData(files.map((file) => ["files", file])));
bindFileChooser($("#native"), addNatives, $("#add-native"));

withErrorReporting(() => pageJobs.resumeFromUrl())();
