# Installs one version of the driver from NVIDIA's apt repository, newer or older. Put your site's
# own way here.
- name: Change the NVIDIA driver
  hosts: all
  become: true
  gather_facts: false
  tasks:
    - name: Hold the driver's packages at the version
      ansible.builtin.copy:
        dest: /etc/apt/preferences.d/gpugate-driver
        content: |
          Package: nvidia-* libnvidia-* libcuda1 libnvcuvid1 libxnvctrl0 xserver-xorg-video-nvidia*
          Pin: version {{ driver }}*
          Pin-Priority: 1001
        mode: "0644"

    - name: Install it
      ansible.builtin.apt:
        name: nvidia-open={{ driver }}*
        allow_downgrade: true
        update_cache: true

    - name: Read the version of the loaded module
      ansible.builtin.command: cat /sys/module/nvidia/version
      register: loaded
      changed_when: false
      failed_when: false

    - name: Reboot into it
      ansible.builtin.reboot:
        reboot_timeout: 1200
      when: not loaded.stdout.startswith(driver | string)
